"""What a verifier offers its service on top of the protocol: the page, OpenID Connect, credentials and the API."""

from voxseal_node.apps.credentials.issuer import Issuer
from voxseal_node.apps.credentials.routes import serve_credentials
from voxseal_node.apps.customers.api_keys import ApiKeys
from voxseal_node.apps.customers.custodian import HostedWallet
from voxseal_node.apps.customers.gathering import Gathering
from voxseal_node.apps.customers.register import Register
from voxseal_node.apps.customers.routes import serve_customers
from voxseal_node.apps.oidc.renewals import serve_renewals
from voxseal_node.apps.web.app import WebApp
from voxseal_node.context import NodeContext
from voxseal_node.folder import VerifierSettings
from voxseal_node.transport.api import Api
from voxseal_node.transport.service import Jobs
from voxseal_node.verifier.challenges import Challenges
from voxseal_node.verifier.relay import Relay
from voxseal_node.verifier.search import SearchService
from voxseal_node.verifier.verification import VerificationService
from voxseal_node.verifier.witness import Witness


class Offerings:
    def __init__(
        self,
        api: Api,
        context: NodeContext,
        settings: VerifierSettings,
        challenges: Challenges,
        listener: VerificationService,
        searcher: SearchService,
        witness: Witness,
        relay: Relay,
    ) -> None:
        web = WebApp(api.app, context, settings, listener, challenges)
        serve_renewals(api, context, listener)

        self.issuer = Issuer(context, listener, web)
        serve_credentials(api, self.issuer, web, settings)

        self.api_keys, gathering = ApiKeys(web.store), Gathering(web.store, settings.secret)
        register = Register(web.store, settings.secret)
        self.custodian = HostedWallet(
            context, register, gathering, challenges, listener, searcher, witness, relay
        )
        serve_customers(api, self.api_keys, self.custodian, gathering)

        self.jobs: Jobs = {
            "forget_expired_sign_ins": web.store.forget_expired_sign_ins,
            "forget_old_offers": self.issuer.offers.forget_old_offers,
            "discard_expired_clips": gathering.discard_expired_clips,
            "erase_leftovers": self.custodian.erase_leftovers,
        }
