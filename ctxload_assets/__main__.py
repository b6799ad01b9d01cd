from ctxload_assets.cli.main import main

main()
