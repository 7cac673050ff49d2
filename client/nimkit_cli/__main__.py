from nimkit_cli import main

main()
