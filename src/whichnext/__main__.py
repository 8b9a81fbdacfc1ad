from whichnext.cli.main import main

main()
