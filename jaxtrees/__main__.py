"""The `jaxtrees` command as a process of its own, which `python -m jaxtrees` starts too."""

import gc


def main() -> None:
    """Keep the garbage collector off the libraries' objects. Searching them, on import and again
    on exit, would take a fifth of a short command's time."""
    gc.disable()
    from jaxtrees import cli

    gc.freeze()
    gc.enable()
    try:
        cli.main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
