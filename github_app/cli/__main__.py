from github_app.cli.main import main

raise SystemExit(main())
