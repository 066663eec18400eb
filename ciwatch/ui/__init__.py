"""The terminal interface, which is the only package that uses Textual.

`commit`, `history`, `inbox`, `log` and `writes` are features; `screens` and `widgets` are shared. The grid,
the log view, the list, the key bar and the sizing of panes are our own. They draw spans through the Line API.
`textual_internals.py` has all use of Textual's private parts. Except on Windows, `cached_frame.py` paints the
last screen of this size in grey before Textual is imported, since that import alone outlasts gh's whole list.
The detail pane goes below the tab where the terminal is under 104 columns or the tab is short.

- To add a screen, subclass `ListPage`, `TabbedScreen` or `Dialog` from `screens` in the feature's package,
  and open it with `app.push_screen`. `following.py` brings it each board. `commit/source.py` is a short
  example, and `history/screen.py` one with tabs.
- To add a tab, subclass `TabBody`, set its `view`, and write `describe` and `hints`. Add it to its screen's
  tabs, and bind a key to `show_tab`.
- To add a key, declare it in `keys.py`, list it in the `BINDINGS` of the tab or screen that has its `action_`
  method, and run `make screenshots`.
"""
