from boxadjuster.cli import main

main()
