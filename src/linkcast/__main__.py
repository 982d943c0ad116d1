from linkcast.cli.app import main

main()
