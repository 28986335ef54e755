from jobsite.cli import main

main()
