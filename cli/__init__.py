"""The `calibrant` command. Each subcommand is imported only when it runs, which keeps `--help` quick."""
