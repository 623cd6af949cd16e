"""`python -m nlica`."""

from nlica.cli import main

if __name__ == "__main__":
    main()
