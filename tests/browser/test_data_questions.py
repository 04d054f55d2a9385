import random

import pytest
from playwright.sync_api import expect

from core.common.limits import MB
from tests.support.driving import click_control, locate_by_key, upload_file, visit_url
from tests.support.helpers import encode_zip, make_shape_files


@pytest.mark.slow
def test_ambiguous_dataset_upload_is_resolved_by_button(page, url):
    files = {
        f"writer{n % 2}/{name}": file for n, (name, file) in enumerate(make_shape_files(8).items())
    }
    visit_url(page, f"{url}/train")
    click_control(page, "Data")
    upload_file(page, "shapes.zip", encode_zip(files))
    question = locate_by_key(page, "data-question-box")
    expect(question).to_contain_text("writer0, writer1")
    question.get_by_role("button", name="circle, square, triangle").click()
    expect(page.get_by_text("3 classes at 32×32")).to_be_visible()
    expect(question).to_have_count(0)


@pytest.mark.slow
def test_loaded_uploads_release_quota_and_oversized_upload_is_rejected(page, serve):
    visit_url(page, f"{serve(uploads_mb=1, data_upload_mb=1).url}/train?setup=Data")
    padding = random.randbytes(MB * 6 // 10)
    for count in 6, 7:
        upload_file(
            page, f"shapes{count}.zip", encode_zip(make_shape_files(count) | {"notes.bin": padding})
        )
        expect(page.get_by_text(f"on shapes{count}")).to_be_visible()
    large_file = {"name": "large.zip", "mimeType": "", "buffer": bytes(MB + 1)}
    page.locator("input[type=file]").first.set_input_files(large_file)
    expect(page.locator(".upload-error").first).to_contain_text("the limit is 1 MB")
