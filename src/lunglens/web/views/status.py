"""The status page, and the health check for monitors."""

import shutil
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils import timezone

from lunglens.web import model_files, status, workers, worklist
from lunglens.web.models import Case, Site

_CHART_HEIGHT, _CHART_TOP, _CHART_LEFT, _CHART_STEP = 150, 20, 56, 78


@login_not_required
def health(request: HttpRequest) -> JsonResponse:
    is_well = not status.faults()
    return JsonResponse({"status": "ok" if is_well else "degraded"}, status=200 if is_well else 503)


def show(request: HttpRequest) -> HttpResponse:
    site, disk, now = Site.current(), shutil.disk_usage(settings.DATA_DIR), timezone.now()
    weeks = status.flag_rate()
    heights = [week.percent * _CHART_HEIGHT // 100 for week in weeks]
    context = {
        "site": site,
        "faults": status.faults(),
        "queued": worklist.queued(),
        "oldest": Case.objects.filter(state=Case.State.QUEUED).order_by("id").first(),
        "workers": len(workers.alive),
        "day": status.outcomes(now - timedelta(days=1), now),
        "cases": Case.objects.count(),
        "disk": disk,
        "is_low": disk.free < status.LOW_DISK_BYTES,
        "database": connection.display_name,
        "model": model_files.describe(site.model_file),
        "bars": [
            (week, _CHART_LEFT + index * _CHART_STEP, _CHART_TOP + _CHART_HEIGHT - height, height)
            for index, (week, height) in enumerate(zip(weeks, heights, strict=True))
        ],
    }
    return render(request, "workstation/status.html", context)
