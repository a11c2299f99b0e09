"""`python -m talkrec`, which is also how a launcher starts several training processes."""

from talkrec.cli.main import main

main()
