"""`python -m standmap`."""

from standmap.cli import main

if __name__ == "__main__":
    main()
