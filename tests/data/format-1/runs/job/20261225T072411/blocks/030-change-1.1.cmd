show > app.conf; seq 20000
