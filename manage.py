#!/usr/bin/env python
from jobsite.cli import main

if __name__ == "__main__":
    main()
