"""Works out what to watch from the arguments, the environment and the local git checkout.

`parse` reads the arguments into a target, `locate` completes it from the checkout, and `launch` decides
whether an inbox opens instead. `resolve` then asks GitHub which commit, pull request or run it means.
"""
