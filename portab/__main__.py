"""`python -m portab`."""

from portab.cli.main import main

main()
