"""Each page's panels and typed state. A feature may import only another feature's state."""
