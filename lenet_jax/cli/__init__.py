"""The command line: subcommands and terminal output."""
