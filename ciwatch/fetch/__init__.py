"""All reads from GitHub other than the polls: requests behind one fetcher, and downloads.

A request is a small frozen value such as `AnnotationsOf(job_id)`, which is its own key.

- `handlers.py` maps each class of request to a `Handler`, with an async function and a `budget` of how many
  are prefetched for one commit. A result is kept until the next push, unless the handler has a `version`
  function that changes sooner, or `pushes_kept`.
- Each watch has one `Fetcher`, which shares work in flight and retries what fails.
- A screen or a report passes a `Subscription` to `watch.subscribe`. `in_view` goes first, then `foreground`,
  then `prefetch` within the budgets. Results arrive in a later board, as `board.fetched.value(request)`.
- Code that cannot go on without a value awaits `watch.fetch(request)`. A handler that `is_composite` awaits
  other requests with `context.fetch`.
- Past runs come from the repository's `HistoryStore`, which its watches share. A view of the history notes
  what it lacks in a `Missing`, and `history.py` reads until nothing is lacking.
- Files are not requests. `watch.downloads` saves logs and artifacts, and `watch.writes` sends all writes.
- Usual durations are looked up at once for the cursor's workflow and the eight largest (two, past 200 jobs),
  and then for one more each minute. Past 200 jobs, those must have a job that has run for ten minutes.

To fetch something new, add its endpoint to `github/api.py`, its parser to `github/parsing.py` and its route
to the simulator. Define a `Request` in the lowest package that reads it, most often in `model/requests.py`.
Write its async function here, list it in `handlers.py`, and subscribe to it in `subscriptions.py` or in its
screen.
"""
