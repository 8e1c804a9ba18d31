"""Speech on this machine. The models run in child processes, and their libraries, some of them under the
GPL, are imported only there."""
