echo "dropped $TABLE"
