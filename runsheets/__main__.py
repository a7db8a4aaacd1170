from runsheets.cli.main import main

main()
