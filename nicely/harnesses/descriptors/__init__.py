"""One file for each harness, named as users name it. Each defines `AUTHOR` and `REVIEWER`."""
