"""One target's life, and the wait for its end.

The inbox's list says which pull requests' checks have changed. Those are polled in that round and the next. A
row does not pass while the list shows more red or unfinished checks than its poll saw, and is polled for up
to eight more rounds while the list has a red check. Rows in view go first, and then red ones. A row looks for
the reason of a missing check once nothing is running.

An opened pull request keeps two of the eight requests in flight, and the last of the quota, for itself. Rows
pause once the last minute's requests have taken 85 s in all, since GitHub allows 90.

After a 502 or 504 the list is read in pages of 20, and failing that without merge states. The full list is
tried again after a minute, and then less and less often. Where GraphQL is refused or spent for more than a
few minutes, one repository's list comes from REST, without reviews and merge states.
"""
