"""What a verifier offers its service: the web app, OpenID Connect, the service API and credentials."""
