"""One module per family of log formats. `catalog` names them and recognises them."""
