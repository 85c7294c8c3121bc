from firstbite.cli import main

main()
