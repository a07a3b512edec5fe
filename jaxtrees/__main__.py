"""`python -m jaxtrees` is the `jaxtrees` command."""

from jaxtrees.cli import main

if __name__ == "__main__":
    main()
