from sqlsd.api.functions import columns as columns
from sqlsd.api.functions import discover as discover
from sqlsd.api.functions import evaluate as evaluate
from sqlsd.api.functions import load as load
from sqlsd.api.result import Result as Result
from sqlsd.api.result import Subgroup as Subgroup
from sqlsd.errors import Error as Error
from sqlsd.errors import OptionError as OptionError
from sqlsd.errors import QueryError as QueryError
from sqlsd.errors import SourceError as SourceError
from sqlsd.errors import StorageError as StorageError
from sqlsd.errors import TargetError as TargetError
from sqlsd.plots.chart import Chart as Chart
from sqlsd.settings import Measure as Measure
from sqlsd.study.result import Study as Study
from sqlsd.study.runner import compare as compare
from sqlsd.targets.base import Target as Target
from sqlsd.targets.binary import Binary as Binary
from sqlsd.targets.categorical import Categorical as Categorical
from sqlsd.targets.change import Change as Change
from sqlsd.targets.correlation import Correlation as Correlation
from sqlsd.targets.distribution import Distribution as Distribution
from sqlsd.targets.numeric import Numeric as Numeric
from sqlsd.targets.ranking.target import Ranking as Ranking
from sqlsd.targets.regression import Regression as Regression

__version__: str
