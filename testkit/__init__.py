"""What tests, benchmarks and scripts share. It imports none of them.

Networks    embedded (in this process), cluster (separate processes), and what the cluster is made of:
            processes, programs, operators, rpc_proxy
Clients     driver (the bare protocol), customer, site, identity_wallet, licences
Speech      corpus, spoken_digits, tts, transcoding; and custom_model, a small network to import and mark
Campaigns   faults (crashes and outages), fuzzing (bad input): short in the tests, at length in the benchmarks
Settings    environment
"""
