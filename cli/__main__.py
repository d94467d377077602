"""For `accelerate launch --module webgpt.cli`."""

from .main import main

if __name__ == "__main__":
    main()
