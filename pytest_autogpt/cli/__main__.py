from pytest_autogpt.cli import main

main()
