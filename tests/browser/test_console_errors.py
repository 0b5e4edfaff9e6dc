"""The fixtures notice what they are meant to notice."""


def test_errors_and_content_policy_violations_are_caught(page, console_errors):
    policy = """<meta http-equiv="Content-Security-Policy" content="img-src 'none'">"""
    script = "<script>console.error('logged'); throw new Error('thrown')</script>"
    page.goto(f"data:text/html,{policy}<img src='data:image/png;base64,AA=='>{script}")
    page.wait_for_timeout(200)
    for expected in ["logged", "thrown", "Content policy: img-src"]:
        assert any(expected in error for error in console_errors)
    console_errors.clear()
