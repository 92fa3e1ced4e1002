from headrace_host.cli import main

main()
