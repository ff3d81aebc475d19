//! Messages about the agents' GitHub App: its authentication, `admin identity`, and its findings in `admin doctor`.

use crate::messages::message::define_messages;

define_messages! {
    format_incomplete_config(missing_setting) {
        en: "The agents' App is only partly configured: {missing_setting} has no value. A person has to run `workflow admin identity --app-id ID --key-file PATH`.",
        ko: "Agent용 App 설정이 완전하지 않습니다. {missing_setting}에 값이 없습니다. 사람이 `workflow admin identity --app-id ID --key-file PATH`를 실행해야 합니다.",
    }
    format_key_unreadable(key_file, reason) {
        en: "The App's key file {key_file} cannot be read: {reason}",
        ko: "App의 key 파일 {key_file}을(를) 읽을 수 없습니다: {reason}",
    }
    format_key_invalid(key_file) {
        en: "{key_file} is not an RSA private key in PEM format. Use the .pem file that the App's settings page generates.",
        ko: "{key_file}은(는) PEM 형식의 RSA private key가 아닙니다. App 설정 페이지에서 생성한 .pem 파일을 사용하세요.",
    }
    format_jwt_rejected(app_id, key_file) {
        en: "GitHub does not accept {key_file} as a key of App {app_id}. A person has to check the App ID, the key and this machine's clock, and run `workflow admin identity --app-id ID --key-file PATH`.",
        ko: "GitHub가 {key_file}을(를) App {app_id}의 key로 인정하지 않습니다. 사람이 App ID, key, 이 컴퓨터의 시계를 확인하고 `workflow admin identity --app-id ID --key-file PATH`를 실행해야 합니다.",
    }
    format_not_installed(app_id, repository) {
        en: "App {app_id} is not installed on {repository}. A person has to install it from \"Install App\" on its settings page. If the repository was renamed, run `git remote set-url` with its new URL instead.",
        ko: "App {app_id}이(가) {repository}에 설치되어 있지 않습니다. 사람이 App 설정 페이지의 \"Install App\"에서 설치해야 합니다. 저장소 이름이 바뀌었다면 대신 새 URL로 `git remote set-url`을 실행하세요.",
    }
    format_repository_renamed(repository) {
        en: "GitHub issues no token for {repository}, which has probably been renamed. Run `git remote set-url` with its new URL.",
        ko: "GitHub가 {repository}의 token을 발급하지 않습니다. 저장소 이름이 바뀐 것으로 보입니다. 새 URL로 `git remote set-url`을 실행하세요.",
    }
    format_suspended(app_id) {
        en: "The installation of App {app_id} is suspended. A person has to unsuspend it on GitHub.",
        ko: "App {app_id}의 설치가 일시 중지되었습니다. 사람이 GitHub에서 중지를 해제해야 합니다.",
    }
    format_token_refused(app_id, server_message) {
        en: "GitHub issues no token for App {app_id}: {server_message}",
        ko: "GitHub가 App {app_id}의 token을 발급하지 않습니다: {server_message}",
    }
    format_key_in_repository(key_file) {
        en: "{key_file} is inside the repository, where it could be published. Move it to a directory outside, such as ~/.config/workflow.",
        ko: "{key_file}이(가) 저장소 안에 있어 게시될 수 있습니다. ~/.config/workflow처럼 저장소 밖의 디렉터리로 옮기세요.",
    }
    format_missing_permissions(login, permissions) {
        en: "{login} lacks these permissions: {permissions}. Grant them on the App's settings page, and accept the change on its installation.",
        ko: "{login}에 다음 권한이 없습니다: {permissions}. App 설정 페이지에서 부여하고 설치 페이지에서 변경을 승인하세요.",
    }
    format_excessive_permissions(login, permissions) {
        en: "{login} has write access to {permissions}, with which an agent could bypass a gate. Reduce that to read access. A runner that deploys needs a different App.",
        ko: "{login}에 {permissions} 쓰기 권한이 있어 Agent가 gate를 우회할 수 있습니다. 읽기 권한으로 낮추세요. 배포하는 runner에는 다른 App이 필요합니다.",
    }
    format_owner_unknown(reason, organization_url) {
        en: "The repository's owner could not be read: {reason} If it is an organization, register the App here instead: {organization_url}",
        ko: "저장소 소유자를 확인하지 못했습니다: {reason} 조직 소유라면 다음 주소에서 App을 등록하세요: {organization_url}",
    }
    format_variable_outranks(variable, git_key) {
        en: "{variable} is set to another value, and outranks {git_key}.",
        ko: "{variable}에 다른 값이 설정되어 있으며 {git_key}보다 우선합니다.",
    }
    format_key_not_private(key_file) {
        en: "Other users can read {key_file}. Restrict it with `chmod 600`.",
        ko: "다른 사용자가 {key_file}을(를) 읽을 수 있습니다. `chmod 600`으로 제한하세요.",
    }

    // Steps.
    format_register_step() {
        en: "Open the registration URL and choose \"Create GitHub App\". Add write access to Workflows only if agents must change .github/workflows.",
        ko: "등록 URL을 열고 \"Create GitHub App\"을 선택하세요. Agent가 .github/workflows를 변경해야 할 때만 Workflows 쓰기 권한을 추가하세요.",
    }
    format_generate_key_step() {
        en: "Note the App ID, choose \"Generate a private key\", and move the file to a directory outside the repository.",
        ko: "App ID를 적어 두고 \"Generate a private key\"를 선택한 뒤, 파일을 저장소 밖의 디렉터리로 옮기세요.",
    }
    format_install_step(repository) {
        en: "Choose \"Install App\", and select only {repository}.",
        ko: "\"Install App\"을 선택하고 {repository}만 지정하세요.",
    }
    format_configure_step() {
        en: "Run `workflow admin identity --app-id ID --key-file PATH`.",
        ko: "`workflow admin identity --app-id ID --key-file PATH`를 실행하세요.",
    }
    format_create_app_step() {
        en: "Run `workflow admin identity`, which gives agents a GitHub App of their own.",
        ko: "`workflow admin identity`를 실행해 Agent 전용 GitHub App을 만드세요.",
    }
    format_protect_trunk_step() {
        en: "Give trunk a rule that requires a pull request, an approval and CI, and do not let the App bypass it.",
        ko: "trunk에 PR, 승인, CI를 요구하는 규칙을 추가하고, App이 그 규칙을 우회하지 못하게 하세요.",
    }
    format_isolate_agents_step() {
        en: "Run agents in a container that has the App's key, but not your gh login, git credentials or ssh keys.",
        ko: "App의 key만 있고 사람의 gh 로그인, git 인증 정보, ssh key는 없는 container에서 Agent를 실행하세요.",
    }

    // Findings.
    format_app_verified(login) {
        en: "Separate: agents act as {login}, which cannot pass a gate, report CI or record a deploy.",
        ko: "분리됨: Agent는 {login}(으)로 동작하며, gate를 통과하거나 CI 결과나 배포를 기록할 수 없습니다.",
    }
    format_reruns_need_person(login) {
        en: "{login} has no write access to Actions, so a person reruns failed jobs.",
        ko: "{login}에 Actions 쓰기 권한이 없으므로 실패한 job은 사람이 다시 실행합니다.",
    }
    format_workflows_writable(login) {
        en: "{login} can push a workflow file, and that workflow's own token can report CI or record a deploy.",
        ko: "{login}은(는) workflow 파일을 push할 수 있고, 그 workflow의 token으로 CI 결과나 배포를 기록할 수 있습니다.",
    }
    format_workflows_writable_remedy() {
        en: "Remove the App's Workflows permission, unless agents must change .github/workflows.",
        ko: "Agent가 .github/workflows를 변경할 필요가 없다면 App의 Workflows 권한을 제거하세요.",
    }
    format_person_login_readable(login) {
        en: "gh is logged in here as {login}. An agent that calls gh itself could act as that person.",
        ko: "이 환경의 gh는 {login}(으)로 로그인되어 있습니다. Agent가 gh를 직접 호출하면 그 사람으로 동작할 수 있습니다.",
    }
    format_person_login_absent() {
        en: "gh has no person's login here. Git's own credentials and ssh keys were not examined.",
        ko: "이 환경의 gh에는 사람의 로그인이 없습니다. git 자체의 인증 정보와 ssh key는 확인하지 않았습니다.",
    }
    format_person_login_unknown(reason) {
        en: "It is unknown whether gh has a person's login here: {reason}",
        ko: "이 환경의 gh에 사람의 로그인이 있는지 알 수 없습니다: {reason}",
    }
    format_checks_unreadable(login) {
        en: "The token of {login} cannot read check runs, so CI stays unknown. No fine-grained personal access token can.",
        ko: "{login}의 token으로는 check run을 읽을 수 없어 CI 상태를 알 수 없습니다. fine-grained personal access token으로는 읽을 수 없습니다.",
    }
    format_checks_unreadable_remedy() {
        en: "For agents, run `workflow admin identity`. For a person, run `gh auth login`. For another App, grant read access to Checks.",
        ko: "Agent라면 `workflow admin identity`를, 사람이라면 `gh auth login`을 실행하세요. 다른 App이라면 Checks 읽기 권한을 부여하세요.",
    }
    format_delivery_skipped() {
        en: "Deploys and releases were not advanced, because this pass ran as the agents' App. Run it at a terminal, or with a runner's GH_TOKEN.",
        ko: "Agent용 App으로 실행되어 배포와 release는 진행하지 않았습니다. terminal에서 실행하거나 runner의 GH_TOKEN으로 실행하세요.",
    }
}
