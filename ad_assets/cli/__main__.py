from ad_assets.cli import main

main()
