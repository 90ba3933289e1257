"""The playground in Chromium. The tests share one browser."""

import webbrowser

import chromium
import pytest
from playwright.sync_api import expect
from toy_models import bert, longest

import tokwb
from tokwb.limits import MAX_PLAYGROUND_CHARACTERS

pytestmark = pytest.mark.skipif(chromium.PROGRAM is None, reason=chromium.MISSING)
expect.set_options(timeout=30_000)
BPE, UNIGRAM, BERT = range(3)
ARABIC = "مرحبا بالعالم"


@pytest.fixture(scope="module")
def shared_page():
    """Not for the session: while Playwright runs, this thread can have no other event loop."""
    with chromium.launched() as browser:
        yield browser.new_page()


@pytest.fixture(scope="module")
def wordpiece(tmp_path_factory):
    return bert(tmp_path_factory.mktemp("bert"), "a", "tri", "##cycle", "##c", "##s", "cat")


@pytest.fixture
def page(shared_page, wordpiece, tmp_path, monkeypatch):
    """A new playground. A script's error, or a breach of the page's policy, fails the test."""
    monkeypatch.chdir(tmp_path)
    page, models = shared_page, ["en-bpe-20k", "en-unigram-20k", wordpiece]
    with tokwb.playground(models=models, browser=False) as served:
        page.goto(served.url)
        page.wait_for_selector(".piece")
        yield page
        assert page.page_errors() == []
        assert not [it.text for it in page.console_messages() if "Security Policy" in it.text]
        assert all(it.url.startswith("http://127.0.0.1:") for it in page.requests())


def card(page, model):
    return page.locator(".card").nth(model)


def marks(page, model, kind=""):
    return card(page, model).locator(f".tokens > *{kind}")


def enter(page, text):
    page.fill("#text", text)
    count = len(tokwb.encode(text, model="en-bpe-20k"))
    expect(card(page, BPE).locator(".count")).to_have_text(f"{count:,}")


def add(page, spec):
    page.fill("#spec", spec)
    page.press("#spec", "Enter")


def test_the_file_that_the_browser_is_given_leads_to_the_page(shared_page, monkeypatch):
    with shared_page.context.browser.new_page() as page:
        monkeypatch.setattr(webbrowser, "open", lambda url: page.goto(url, wait_until="commit"))
        with tokwb.playground(models=longest()) as served:
            page.wait_for_selector(".piece")
            assert page.url == served.url


def test_pieces_follow_the_keys_and_differences_are_marked(page):
    assert "tricycles" in page.input_value("#text")
    enter(page, "a cat")
    page.press("#text", "Home")
    page.press("#text", "ArrowRight")
    page.keyboard.type(" tricycles")
    expect(marks(page, UNIGRAM)).to_have_text(tokwb.segment("a tricycles cat"))
    expect(marks(page, BPE, ".disputed")).to_have_text(["_t", "ric", "y", "cles"])
    expect(marks(page, BERT, ".shared")).to_have_text(["_a", "_cat"])
    for text in ("a cat cat cat", "a cat cat", "cat cat", ""):
        enter(page, text)
        assert marks(page, BPE).all_text_contents() == tokwb.segment(text, model="en-bpe-20k")


def test_pointing_gives_the_id_and_lights_the_same_text(page):
    enter(page, "🚲 tricycles")  # two UTF-16 units, and one position
    marks(page, UNIGRAM).get_by_text("cycle").hover()
    id_ = tokwb.load("en-unigram-20k").id_of("cycle")
    expect(page.locator("#detail td")).to_have_text(["cycle", f"id {id_}", "bytes 63 79 63 6c 65"])
    assert marks(page, BPE, ".lit").all_text_contents() == ["ric", "y", "cles"]
    page.check("#as-text")
    marks(page, UNIGRAM).get_by_text("cycle").hover()
    expect(marks(page, BERT, ".lit")).to_have_text(["cycle"])


def test_lost_text_is_marked(page):
    enter(page, "Cat dog \u200b a")
    assert marks(page, BERT, ".lost").all_text_contents() == ["_cat", "[UNK]", "_", r"\u200b"]
    assert page.locator(".card .loss").all_text_contents() == ["", "", "lossy"]
    page.check("#as-text")
    assert marks(page, BERT, ".lost").all_text_contents() == ["C", "dog", " \u200b"]
    assert marks(page, BPE, ".lost").count() == 0


def test_the_keyboard_alone_explains_a_word_in_every_model(page):
    enter(page, "a tricycles")
    for key in ["Tab"] * 4 + ["ArrowRight"] * 3:
        page.keyboard.press(key)
    expect(marks(page, BPE, ".lit")).to_have_text(["ric"])
    page.keyboard.press("Enter")
    expect(page.locator("#word")).to_have_text("tricycles")

    def first_column(model):
        reasons = page.locator("#reasons section").nth(model)
        return reasons.locator("td:first-child").all_text_contents()

    merges = tokwb.explain("tricycles", model="en-bpe-20k").merges
    assert first_column(BPE) == ["", *(f"{merge.rank:,}" for merge in merges)]
    assert first_column(UNIGRAM)[0] == f"{tokwb.explain('tricycles').splits[0].probability:.1%}"
    assert first_column(BERT) == ["_tricycles", "cycles", "s"]
    enter(page, "a")
    expect(page.locator("#explanation")).to_be_hidden()


def test_right_to_left_text_keeps_its_order_and_its_shape(page):
    enter(page, ARABIC)
    lefts = marks(page, BPE).evaluate_all("all => all.map(it => it.offsetLeft)")[:6]
    assert lefts == sorted(lefts, reverse=True)
    page.check("#as-text")
    assert marks(page, BPE).count() > 10
    # Letters that no longer joined would take their wider, isolated forms.
    cut, whole = (
        card(page, BPE)
        .locator(".tokens")
        .evaluate(
            """(box) => {
          const all = document.createRange();
          const width = () => (all.selectNodeContents(box), all.getBoundingClientRect().width);
          const cut = width();
          box.firstChild.textContent = box.textContent;
          box.replaceChildren(box.firstChild);
          return [cut, width()];
        }"""
        )
    )
    assert cut == pytest.approx(whole, abs=2)


def test_plain_text_never_cuts_a_grapheme_cluster(page):
    clusters = ["कि", "👨‍👩‍👧", "e\u0301", "🇯🇵"]
    enter(page, "".join(clusters))
    marks(page, BPE).nth(1).click()
    expect(page.locator("#word")).to_contain_text("कि")
    page.check("#as-text")
    assert marks(page, BPE).all_text_contents() == clusters
    marks(page, BPE).nth(3).hover()
    expect(page.locator("#detail tr")).to_have_count(len("🇯🇵".encode()))


def test_an_input_method_is_not_disturbed(page):
    enter(page, "")
    devtools = page.context.new_cdp_session(page)
    devtools.send("Input.imeSetComposition", {"text": "ね", "selectionStart": 1, "selectionEnd": 1})
    expect(marks(page, UNIGRAM)).to_have_text(tokwb.segment("ね"))
    devtools.send("Input.insertText", {"text": "猫"})
    expect(marks(page, UNIGRAM)).to_have_text(tokwb.segment("猫"))
    assert page.input_value("#text") == "猫"


def test_a_late_answer_does_not_replace_a_newer_one(page):
    page.evaluate(
        """() => {
          const real = fetch;
          window.fetch = async (...request) => {
            window.fetch = real;
            const answer = await (await real(...request)).json();
            await new Promise((resolve) => (window.release = resolve));
            return { json: () => answer };
          };
        }"""
    )
    page.fill("#text", "the older text")
    enter(page, "new")
    page.evaluate(
        """async () => {
          while (!window.release) await new Promise((resolve) => setTimeout(resolve));
          release();
          await new Promise((resolve) => setTimeout(resolve));
        }"""
    )
    assert marks(page, BPE).all_text_contents() == ["_new"]


def test_a_burst_of_edits_is_not_a_burst_of_requests(page):
    before = page.evaluate("performance.getEntriesByType('resource').length")
    enter(page, "a line\n" * 40)  # Chromium makes an edit of each line
    assert page.evaluate("performance.getEntriesByType('resource').length") - before < 5


def test_text_past_the_limit_gets_a_message(page):
    page.fill("#text", "a " * MAX_PLAYGROUND_CHARACTERS)
    expect(page.locator("#problem")).to_contain_text("over 20,000 characters")
    assert page.locator(".piece").count() == 0
    enter(page, "a")
    expect(page.locator("#problem")).to_be_hidden()


def test_text_pieces_and_names_stay_text(page):
    markup = "<img src=x><b>"
    longest("<b>", name="toy").save(f"{markup}.tokwb.json")
    add(page, markup)
    expect(page.locator("#add-problem")).to_contain_text(f"no model or file is named {markup}")
    add(page, f"{markup}.tokwb.json")
    expect(card(page, 3).locator("h3")).to_have_text(f"{markup}.tokwb.json")
    enter(page, markup)
    page.check("#as-text")
    assert card(page, 3).locator(".tokens").text_content() == markup
    marks(page, 3).last.click()
    expect(page.locator("#reasons section")).to_have_count(4)
    assert page.locator("img, b:not(.count)").count() == 0


def test_the_chat_tab_shows_what_a_template_renders(page, prose):
    tokwb.train(prose, algo="bpe", vocab=400, chat_template="chatml").save("chat/")
    add(page, "chat")
    page.check("#chat-tab")
    page.get_by_label("Remove this message").first.click()
    page.get_by_label("Message", exact=True).fill("hi")
    page.check("#as-text")
    turn = "<|im_start|>user↵\nhi<|im_end|>↵\n"
    expect(card(page, 3).locator(".tokens")).to_have_text(turn + "<|im_start|>assistant↵\n")
    page.uncheck("#generation-prompt")
    expect(marks(page, 3, ".special")).to_have_text(["<|im_start|>", "<|im_end|>"])
    expect(card(page, BPE)).to_contain_text("no chat template")
    page.get_by_label("Remove en-bpe-20k").click()
    expect(page.locator(".card")).to_have_count(3)


def test_a_narrow_dark_window(page):
    def colours():
        return page.evaluate(
            "['color', 'backgroundColor'].map((it) => getComputedStyle(document.body)[it])"
        )

    def brightness(colour):
        return sum(map(int, colour[4:-1].split(",")))

    ink, paper = map(brightness, colours())
    assert ink < paper
    size = page.viewport_size
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 320, "height": 600})
    marks(page, BPE).first.click()
    expect(page.locator("#explanation")).to_be_in_viewport()
    ink, paper = map(brightness, colours())
    assert ink > paper
    assert page.evaluate("document.documentElement.scrollWidth") <= 320
    page.set_viewport_size(size)
