"""One module per export destination. To add one, write its module and list it in `registry`."""
