"""After a reported withdrawal, no enrollment of that voice allows what was withdrawn, until it is properly granted.

    stories        what people do, as a table             test_stories   runs it against both clients
    steps          the words that stories are made of     test_machine   makes up stories of its own
    world          plays a story, and keeps account of what each person was told
    oracle         what is true, by the chain's logs and the keepers' own checks
    wallets        the Python and the JavaScript wallet, behind one interface
    gateway        each device's line to the network, where a request can be held, lost or delivered late
    network        the embedded network, with a second service

For a longer run, VOICES_SCALE=N makes up N times as many stories, and samples N times as many points of races.
VOICES_SEED=N chooses others.
"""
