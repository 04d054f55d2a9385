"""What runs outside a rerun: the lifespan, the services, HTTP routes and events."""
