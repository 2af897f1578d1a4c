import atexit
import gc
import os

from hpsearch.cli import main

if __name__ == "__main__":
    atexit.register(gc.freeze)  # spares the collections that Python makes on its way out
    main(prog_name=os.environ.get("HPSEARCH_PROGRAM"))  # start.py gives its own name
