"""The GitHub Action. action.yml runs each of its steps as a command of this package."""
