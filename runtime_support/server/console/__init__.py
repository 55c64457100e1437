"""Pages for the people who approve and the people on call, and notices to them.

It keeps nothing of its own, so any replica can answer any request. The pages are in
`../pages/console`, and get all their data from the routes in `routes.py`.
"""
