"""The title and text that each view of the browse mode shows when it has no images."""

_NO_PREDICTIONS = (
    "No predictions",
    "The model predicts the unlabelled images, once some have labels.",
)
EMPTY_MESSAGES = {
    "all": ("No images", "This folder has no images that can be read."),
    "proposed": ("Nothing proposed yet", "The images that Label proposes gather here, in order."),
    "labelled": ("Nothing labelled yet", "Label a few proposals, and they appear here."),
    "unlabelled": ("Every image has a label", "Export them from the File menu."),
    "predicted": _NO_PREDICTIONS,
    "least-sure": _NO_PREDICTIONS,
    "accepted": ("No accepted predictions", "Accept the rest takes predictions that pass a test."),
    "skipped": ("Nothing skipped", "Images that you skip wait here."),
    "junk": ("No junk", "Images marked as junk appear here, where a label brings them back."),
    "duplicates": ("No duplicates", "No two images are copies or near copies of each other."),
    "suspects": ("No suspected mistakes", "The model doubts none of the labels so far."),
    "disagreements": ("No disagreements", "Labels that an import or a merge disputes appear here."),
    "similar": ("No similar images", "This image has no features yet. Try again in a moment."),
    "selected": (
        "No images chosen",
        "Lasso some on the map, or click a cell of the confusion matrix.",
    ),
}
VIEWS_REQUIRING_LABELS = ("proposed", "labelled", "predicted", "least-sure")
