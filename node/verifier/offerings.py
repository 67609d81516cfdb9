"""What a verifier offers its service on top of the protocol: the page, OpenID Connect, credentials and the API."""

from collections.abc import Callable

from node.credentials.issuer import Issuer
from node.credentials.routes import serve_credentials
from node.customers.api_keys import ApiKeys
from node.customers.custodian import Custodian
from node.customers.gathering import Gathering
from node.customers.register import Register
from node.customers.routes import serve_customers
from node.folder import VerifierSettings
from node.oidc.renewals import serve_renewals
from node.serving.api import Api
from node.station import Station
from node.verifier.challenges import Challenges
from node.verifier.listening import Listener
from node.verifier.relay import Relay
from node.verifier.searching import Searcher
from node.verifier.witness import Witness
from node.web.app import WebApp


class Offerings:
    def __init__(
        self,
        api: Api,
        station: Station,
        settings: VerifierSettings,
        challenges: Challenges,
        listener: Listener,
        searcher: Searcher,
        witness: Witness,
        relay: Relay,
    ) -> None:
        web = WebApp(api.app, station, settings, listener, challenges)
        serve_renewals(api, station, listener)

        self.issuer = Issuer(station, listener, web)
        serve_credentials(api, self.issuer, web, settings)

        self.api_keys, gathering = ApiKeys(web.store), Gathering(web.store, settings.secret)
        register = Register(web.store, settings.secret)
        self.custodian = Custodian(
            station, register, gathering, challenges, listener, searcher, witness, relay
        )
        serve_customers(api, self.api_keys, self.custodian, gathering)

        self.chores: list[Callable[[], object]] = [
            web.store.forget_expired_sign_ins,
            self.issuer.offers.forget_old_offers,
            gathering.discard_expired_clips,
            self.custodian.erase_leftovers,
        ]
