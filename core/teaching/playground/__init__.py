"""Small networks that train on points in a plane, so that every output can be plotted."""
