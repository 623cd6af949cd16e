"""`python -m nlica`."""

from nlica.cli import run

if __name__ == "__main__":
    run()
