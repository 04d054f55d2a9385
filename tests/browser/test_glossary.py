from playwright.sync_api import expect

from tests.support.driving import visit_url


def test_glossary_opens_and_finds_a_term_without_a_rerun(page, url):
    sent_frames = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda x: sent_frames.append(x)))
    visit_url(page, f"{url}/course")
    button = page.get_by_role("button", name="Glossary")
    expect(button).to_be_visible()
    frame_count = len(sent_frames)
    button.click()
    page.get_by_label("Find a term").fill("nn.linear")
    expect(page.locator("dialog tbody tr")).to_contain_text(["layers.Dense"])
    expect(page.locator("dialog tbody th")).to_have_text(["Dense layer", "Head"])
    page.get_by_role("button", name="Close", exact=True).click()
    expect(page.locator("dialog")).to_be_hidden()
    assert len(sent_frames) == frame_count > 0
