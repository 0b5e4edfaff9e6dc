"""The context detector: how surprising is each event, given what surrounds it?"""
