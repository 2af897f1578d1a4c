"""What a run is asked to do: flags and a search file, read and checked."""
