"""The service API: people known by a service's own customer id, whose keys the service holds for them."""
