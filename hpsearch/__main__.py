import atexit
import gc

from hpsearch.cli import main

if __name__ == "__main__":
    atexit.register(gc.freeze)  # spares the collections that Python makes on its way out
    main()
