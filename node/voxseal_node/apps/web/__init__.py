"""The web app: a page where a person enrolls, signs in, and stays in control of their voice."""
