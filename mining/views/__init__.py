"""Thin views: find the object within the member's hospital, call a service, render."""
