from .comparison import print_comparison as print_comparison
from .difference import print_difference as print_difference
from .evaluation.reports import (
    html_report as html_report,
    print_evaluation as print_evaluation,
    print_markdown as print_markdown,
)
from .explanation import print_explanations as print_explanations
from .inspection import (
    print_audit as print_audit,
    print_overlap as print_overlap,
    print_pieces as print_pieces,
    print_summary as print_summary,
)
from .lm.encoders import (
    analysis_page as analysis_page,
    print_analysis as print_analysis,
    print_filling as print_filling,
    print_task_score as print_task_score,
)
from .lm.networks import (
    adaptation_summary as adaptation_summary,
    print_score as print_score,
    training_summary as training_summary,
)
from .lm.ranking import print_ranking as print_ranking, ranking_report as ranking_report
from .lm.scaling import print_scaling as print_scaling, scaling_report as scaling_report
from .terminal import make_console as make_console
from .token_counts import print_token_counts as print_token_counts
from .trace import html_trace as html_trace, print_trace as print_trace
from .written import (
    conversion_summary as conversion_summary,
    how_to_use as how_to_use,
    print_mix as print_mix,
    resize_summary as resize_summary,
)
