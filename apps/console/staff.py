"""Staff accounts and groups, in the admin's own theme. A host project keeps its own pages for them."""

from typing import Any

from django.apps import apps
from django.contrib import admin
from django.contrib.auth import admin as auth
from django.contrib.auth.models import Group, User
from django.http import HttpRequest
from unfold import forms
from unfold.admin import ModelAdmin
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from apps.recipients.browsing import moment


class SuperusersChange(ModelAdmin):
    """Whoever may edit users or groups can give themselves any right, so no permission grants that."""

    object_history_template = "notifier/activity.html"

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        """Unfold's pair of lists is wider than a laptop's page."""
        return super().formfield_for_manytomany(
            db_field, request, **kwargs, widget=UnfoldAdminCheckboxSelectMultipleWidget()
        )

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return bool(getattr(request.user, "is_superuser", False))

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request)


class UserAdmin(auth.UserAdmin, SuperusersChange):  # type: ignore[type-arg,misc]
    form = forms.UserChangeForm
    add_form = forms.UserCreationForm
    change_password_form = forms.AdminPasswordChangeForm
    list_display = ("username", "email", "roles", "is_active", "is_staff")
    readonly_fields = ("last_seen", "added")
    add_fieldsets: Any = [
        (None, {"fields": ("username", "email", "usable_password", "password1", "password2", "is_staff", "groups")})
    ]
    fieldsets = [*(auth.UserAdmin.fieldsets or ())[:-1], ("Dates", {"fields": ("last_seen", "added")})]

    def get_queryset(self, request: HttpRequest) -> Any:
        return super().get_queryset(request).prefetch_related("groups")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"is_staff": True}

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Deleting would take the person's entries out of the audit log. They are made inactive instead."""
        return False

    @admin.display(description="Groups")
    def roles(self, user: User) -> str:
        return ", ".join(["Superuser"] * user.is_superuser + sorted(group.name for group in user.groups.all()))

    @admin.display(description="Last login")
    def last_seen(self, user: User) -> str:
        return moment(user.last_login) if user.last_login else "Never"

    def added(self, user: User) -> str:
        return moment(user.date_joined)


class GroupAdmin(auth.GroupAdmin, SuperusersChange):  # type: ignore[misc]
    pass


def register() -> None:
    # allauth's own pages show secrets, and could add an identity provider.
    of_allauth = [model for model in apps.get_models() if model.__module__.startswith("allauth.")]
    admin.site.unregister([User, Group, *filter(admin.site.is_registered, of_allauth)])
    admin.site.register(User, UserAdmin)
    admin.site.register(Group, GroupAdmin)
